"""From images to labelled numbers: objects, front ends and distances."""

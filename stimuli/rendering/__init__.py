"""What every set of rendered stimuli needs: its folder, masks and contact sheet."""

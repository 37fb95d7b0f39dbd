"""The posterior and the evidence of any likelihood. Nothing here knows a model or an image."""

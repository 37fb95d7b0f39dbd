"""The screen and the keyboard, real or scripted."""

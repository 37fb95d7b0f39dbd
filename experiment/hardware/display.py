"""The real window. Only this module and `keyboard` import PsychoPy."""

import gc
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from psychopy import core, logging, visual
from pyglet import canvas
from pyglet.gl import gl_info

from experiment.hardware.keyboard import Keyboard
from experiment.hardware.profile import Profile
from experiment.hardware.screen import Hardware, KeyEvent, Picture, Scene
from experiment.hardware.text_pages import draw_page
from experiment.hardware.timing import CLOCK_RATE, measure_rate, nominal_rate
from lookalike.errors import InputError
from lookalike.provenance import versions
from stimuli.images.files import Colour, load_image

# Half the width of the cross, as a fraction of the screen's height.
FIXATION_ARM = 0.012
# Text and the cross are black on a background whose mean level is above this, and else white.
DARK_LEVEL = 110
# The photodiode patch is white in these phases, and black in all others.
LIT_PHASES = ("study", "test")


class Window:
    """A full-screen window. Positions and sizes are in the monitor's own pixels, Retina or not.

    Args:
        profile: The station's screen, key names and photodiode patch.
        background: Red, green and blue, from 0 to 255.
    """

    def __init__(self, profile: Profile, background: Colour) -> None:
        # PsychoPy's warnings, as about its own monitor profiles, are not about this task.
        logging.console.setLevel(logging.ERROR)
        # These refusals come first, so that no window is left open to hide them.
        _check_screen(profile.screen)
        self.keys = Keyboard(profile.key_names)
        self.background = background
        self.window = visual.Window(
            fullscr=True,
            screen=profile.screen,
            color=background,
            colorSpace="rgb255",
            units="norm",
            allowGUI=False,
            checkTiming=False,
            autoLog=False,
        )
        self.window.mouseVisible = False
        self.size = np.array(self.window.frameBufferSize, dtype=int)
        self.has_focus, self.lost_focus = True, False
        self.window.winHandle.push_handlers(
            on_activate=self._on_activate,
            on_deactivate=self._on_deactivate,
            on_key_press=self.keys.on_window_press,
        )

        self.ink = (0, 0, 0) if sum(background) > 3 * DARK_LEVEL else (255, 255, 255)
        self.stimuli = {phase: self._stimulus() for phase in ("study", "mask", "test", "fixation")}
        self.shown = {"fixation"}
        self._place(self.stimuli["fixation"], self._cross())
        self.patches = {}
        for lit in (False, True) if profile.photodiode_px else ():
            square = Image.new("RGB", (profile.photodiode_px,) * 2, "white" if lit else "black")
            self.patches[lit] = self._place(self._stimulus(), square, corner=(0, 0))
        self.pages: dict[str, Any] = {}

        # A full collection over all that is imported by now would take several frames.
        gc.collect()
        gc.freeze()
        measured = measure_rate(self.window.flip, time.sleep)
        rate = nominal_rate(measured, profile.refresh_hz) or nominal_rate(measured)
        self.paced_by_clock = rate is None
        self.rate = rate or CLOCK_RATE
        self.period = 1 / (measured if rate and measured else CLOCK_RATE)
        self.hardware = Hardware(
            size_px=(int(self.size[0]), int(self.size[1])),
            measured_hz=measured,
            keyboard_backend=self.keys.backend,
            graphics=gl_info.get_renderer(),
            keyboards=self.keys.products,
            versions=versions("psychopy-lib", "psychtoolbox", "pyglet", "pillow"),
        )

    def has_key(self, name: str) -> bool:
        """Whether PsychoPy can report the key with this label."""
        return self.keys.has_key(name)

    def load(self, pictures: Mapping[str, Picture]) -> None:
        """Turn the next trial's pictures, by phase, into textures."""
        self.shown = {"fixation", *pictures}
        for phase, (path, side) in pictures.items():
            image = load_image(path, self.background)
            image = ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)
            # A texture's first draw is its slowest, so make it now, unseen.
            self._place(self.stimuli[phase], image).draw()
        self.window.clearBuffer()

    def flip(self, scene: Scene) -> float:
        """Draw a scene, wait for the refresh that shows it, and return its time in seconds."""
        if scene.phase in self.shown:
            self.stimuli[scene.phase].draw()
        elif scene.text:
            self._page(scene.text).draw()
        if self.patches:
            self.patches[scene.phase in LIT_PHASES].draw()
        if self.paced_by_clock:
            time.sleep(self.period - core.getTime() % self.period)
        # The flip runs the handlers, so a loss that began and ended since the last one counts too.
        self.lost_focus = not self.has_focus
        return float(self.window.flip())

    def key_events(self) -> list[KeyEvent]:
        """Each press and release since the last call."""
        return self.keys.events()

    def close(self) -> None:
        """Stop the keyboard and close the window."""
        self.keys.device.stop()
        self.window.close()
        gc.unfreeze()

    def _stimulus(self) -> Any:
        return visual.ImageStim(self.window, units="norm", interpolate=False, autoLog=False)

    def _place(self, stimulus: Any, image: Image.Image, corner: Any = None) -> Any:
        """Put each pixel of the image on one of the screen's, in the centre by default."""
        size = np.array(image.size)
        corner = (self.size - size) // 2 if corner is None else np.array(corner)
        stimulus.image = image
        stimulus.size = 2 * size / self.size
        stimulus.pos = ((2 * corner + size) / self.size - 1) * (1, -1)
        return stimulus

    def _cross(self) -> Image.Image:
        arm = round(FIXATION_ARM * self.size[1])
        half_width = max(1, arm // 8)
        cross = Image.new("RGB", (2 * arm, 2 * arm), self.background)
        cross.paste(self.ink, (0, arm - half_width, 2 * arm, arm + half_width))
        cross.paste(self.ink, (arm - half_width, 0, arm + half_width, 2 * arm))
        return cross

    def _page(self, text: str) -> Any:
        if text not in self.pages:
            page = draw_page(text, self.hardware.size_px, self.ink, self.background)
            self.pages[text] = self._place(self._stimulus(), page)
        return self.pages[text]

    def _on_activate(self) -> None:
        self.has_focus = True

    def _on_deactivate(self) -> None:
        self.has_focus, self.lost_focus = False, True


def _check_screen(number: int) -> None:
    """PsychoPy would open screen 0 in place of one that does not exist."""
    count = len(canvas.get_display().get_screens())
    if sys.platform == "linux":
        # There the number may also be that of a separate X screen.
        with suppress(canvas.xlib.NoSuchDisplayException):
            canvas.Display(x_screen=number)
            return
    if number >= count:
        raise InputError(
            f"There is no screen {number}: this computer has {count}, counted from 0. Connect the "
            "monitor and extend the desktop to it, or correct screen in the station file."
        )

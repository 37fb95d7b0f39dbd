"""The real window and keyboard. This is the one module that imports PsychoPy."""

import gc
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from PIL import Image, ImageOps
from psychopy import core, event, logging, visual
from psychopy.hardware import keyboard
from pyglet.gl import gl_info

from experiment.profile import Profile
from experiment.screen import Hardware, KeyEvent, Picture, Scene
from experiment.timing import CLOCK_RATE, measure_rate, nominal_rate
from lookalike.provenance import versions
from stimuli.images import Colour, load_image

# As fractions of the screen's height.
LETTER_HEIGHT, FIXATION_ARM = 0.035, 0.012
FONTS = ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"]
# The photodiode patch is white in these phases, and black in all others.
LIT_PHASES = ("study", "test")


class Window:
    """A full-screen window. Positions and sizes are in the monitor's own pixels, Retina or not."""

    def __init__(self, profile: Profile, background: Colour) -> None:
        # PsychoPy's warnings, as about its own monitor profiles, are not about this task.
        logging.console.setLevel(logging.ERROR)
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
        self.keys = Keys(profile.key_names)

        self.ink = (0, 0, 0) if sum(background) > 3 * 110 else (255, 255, 255)
        self.stimuli = {phase: self._stimulus() for phase in ("study", "mask", "test", "fixation")}
        self.shown = {"fixation"}
        self._place(self.stimuli["fixation"], self._cross())
        self.patches = {}
        for lit in (False, True) if profile.photodiode_px else ():
            square = Image.new("RGB", (profile.photodiode_px,) * 2, "white" if lit else "black")
            self.patches[lit] = self._place(self._stimulus(), square, corner=(0, 0))
        self.texts: dict[str, Any] = {}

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
            keyboard_backend=self.keys.device.getBackend(),
            graphics=gl_info.get_renderer(),
            keyboards=tuple(str(found["product"]) for found in keyboard.getKeyboards()),
            versions=versions("psychopy-lib", "psychtoolbox", "pyglet", "pillow"),
        )

    def has_key(self, name: str) -> bool:
        return self.keys.names.get(name, name) in keyboard.keyNames.values()

    def load(self, pictures: Mapping[str, Picture]) -> None:
        self.shown = {"fixation", *pictures}
        for phase, (path, side) in pictures.items():
            image = load_image(path, self.background)
            image = ImageOps.contain(image, (side, side), Image.Resampling.LANCZOS)
            # A texture's first draw is its slowest, so make it now, unseen.
            self._place(self.stimuli[phase], image).draw()
        self.window.clearBuffer()

    def flip(self, scene: Scene) -> float:
        if scene.phase in self.shown:
            self.stimuli[scene.phase].draw()
        elif scene.text:
            self._text(scene.text).draw()
        if self.patches:
            self.patches[scene.phase in LIT_PHASES].draw()
        if self.paced_by_clock:
            time.sleep(self.period - core.getTime() % self.period)
        return float(self.window.flip())

    def key_events(self) -> list[KeyEvent]:
        return self.keys.events()

    def close(self) -> None:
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

    def _text(self, text: str) -> Any:
        """Laid out once, and in smaller letters if it would not fit on the screen."""
        height = LETTER_HEIGHT
        while text not in self.texts:
            stimulus = visual.TextStim(
                self.window,
                text,
                font=FONTS,
                color=self.ink,
                colorSpace="rgb255",
                units="height",
                height=height,
                wrapWidth=min(1.1, 0.9 * self.size[0] / self.size[1]),
                autoLog=False,
            )
            if stimulus.boundingBox[1] <= 0.92 * self.window.clientSize[1] or height < 0.01:
                self.texts[text] = stimulus
            height *= 0.85
        return self.texts[text]


class Keys:
    """Each press and release once, with its own timestamp, under the label on the key."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self.device = keyboard.Keyboard()
        # PsychoPy has one keyboard a process, which an earlier window may have used and stopped.
        self.device.start()
        self.device.clearEvents()
        self.names = names
        # The key that PsychoPy calls z is another one, once a different key has that label.
        self.labels = dict.fromkeys(names, "another key") | {v: k for k, v in names.items()}
        self.still_down: set[KeyEvent] = set()

    def events(self) -> list[KeyEvent]:
        if self.device.getBackend() == "event":
            return self._window_events()
        # The first call misses a tap made between two polls, and the second a key that is still
        # down. The second also repeats a press of the first, however much later it is released.
        presses = self.device.getKeys(waitRelease=False) + self.device.getKeys(waitRelease=True)
        events, released = set(), set()
        for press in presses:
            down = KeyEvent(press.tDown, self.labels.get(press.name, press.name), True)
            if down not in self.still_down:
                events.add(down)
                self.still_down.add(down)
            if press.duration is not None:
                events.add(KeyEvent(down.time + press.duration, down.key, False))
                released.add(down)
        self.still_down -= released
        return sorted(events, key=lambda found: (found.time, not found.down))

    def _window_events(self) -> list[KeyEvent]:
        """For a pilot run alone: these are timed at the poll, and have no releases of their own."""
        presses = event.getKeys(timeStamped=True)
        return [KeyEvent(at, name, down) for name, at in presses for down in (True, False)]

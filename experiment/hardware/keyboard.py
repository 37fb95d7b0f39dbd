"""The real keyboard, read through PsychoPy, with timestamps of its own."""

import ctypes
import sys
from collections.abc import Mapping

from psychopy import event
from psychopy.hardware import keyboard
from psychopy.hardware.exceptions import DeviceNotConnectedError, ManagedDeviceError
from pyglet.window import key as window_keys

from experiment.hardware.screen import KeyEvent
from lookalike.errors import InputError

# How many polls may lie between the window's report of a press and the keyboard's. There is one a
# frame, so this is a second at 60 Hz. Fewer could take a slow keyboard for a deaf one.
PATIENCE_POLLS = 60
# PsychoPy's Linux codes are a PC keyboard's scan codes plus this, whatever the layout.
LINUX_CODE_OFFSET = 9
# The keys that layouts move: from 1 to the right Shift key, and the one beside the left.
LAYOUT_SCAN_CODES = (*range(2, 54), 86)
SCAN_CODE_TO_VIRTUAL_KEY = 3


class Keyboard:
    """Each press and release once, with its own timestamp, under the label on the key.

    Args:
        places: For a key's label, the name of the key in its place on a US keyboard.
    """

    def __init__(self, places: Mapping[str, str]) -> None:
        try:
            self.device = keyboard.Keyboard()
            # PsychoPy has one keyboard a process, which an earlier window may have stopped.
            self.device.start()
            self.products = tuple(str(found["product"]) for found in keyboard.getKeyboards())
        # PsychoPy's own two are no kind of Exception.
        except (Exception, ManagedDeviceError, DeviceNotConnectedError) as error:
            raise _unreadable(f"The keyboard cannot be read ({error}).") from error
        self.backend: str = self.device.getBackend()
        if self.backend == "ptb" and not self.products:
            raise _unreadable("No keyboard was found.")
        # Otherwise Windows and macOS drop every key, even Escape, while another window has focus.
        self.device.device.muteOutsidePsychopy = False
        self.device.clearEvents()
        self.names = {label: _name_at(place) for label, place in places.items()}
        # The key that PsychoPy calls z is another one, once a different key has that label.
        self.labels = dict.fromkeys(places, "another key") | {v: k for k, v in self.names.items()}
        self.still_down: set[KeyEvent] = set()
        self.quiet_polls = PATIENCE_POLLS
        self.quiet_polls_at_press: int | None = None

    def has_key(self, label: str) -> bool:
        """Whether PsychoPy can report the key with this `label`."""
        return self.names.get(label, label) in keyboard.keyNames.values()

    def events(self) -> list[KeyEvent]:
        """Each event since the last call, once and in order."""
        if self.backend == "event":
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
        self._check_hearing(heard=bool(events or self.still_down))
        return sorted(events, key=lambda found: (found.time, not found.down))

    def on_window_press(self, symbol: int, modifiers: int) -> None:
        """Note a press that reached the window, to find out if the keyboard has gone deaf.

        Args:
            symbol: pyglet's code of the key. Volume keys and the like are other devices'.
            modifiers: Unused.
        """
        is_ordinary = symbol <= window_keys.ASCIITILDE or symbol == window_keys.ESCAPE
        if is_ordinary and self.quiet_polls >= PATIENCE_POLLS and not self.quiet_polls_at_press:
            self.quiet_polls_at_press = self.quiet_polls

    def _check_hearing(self, heard: bool) -> None:
        """A keyboard that was plugged in again, or that macOS withholds, fails in silence."""
        self.quiet_polls += 1
        if heard:
            self.quiet_polls, self.quiet_polls_at_press = 0, None
        elif self.quiet_polls_at_press == self.quiet_polls - PATIENCE_POLLS:
            raise _unreadable(
                "A key was pressed on a keyboard that PsychoPy is not reading. Every finished "
                "trial is saved, and --resume will go on."
            )

    def _window_events(self) -> list[KeyEvent]:
        """For a pilot run alone: these are timed at the poll, and have no releases of their own."""
        presses = event.getKeys(timeStamped=True)
        return [KeyEvent(at, name, down) for name, at in presses for down in (True, False)]


def _name_at(place: str) -> str:
    """PsychoPy's name for the key in a US place. Only on Windows does it follow the layout."""
    if sys.platform == "win32":
        for scan_code in LAYOUT_SCAN_CODES:
            if keyboard.keyNamesLinux.get(scan_code + LINUX_CODE_OFFSET) == place:
                code = ctypes.windll.user32.MapVirtualKeyW(scan_code, SCAN_CODE_TO_VIRTUAL_KEY)
                return str(keyboard.keyNamesWin.get(code, "unknown"))
    return place


def _unreadable(cause: str) -> InputError:
    remedy = "Plug the keyboard in, and then start again."
    if sys.platform == "darwin":
        remedy += (
            " If it is plugged in, allow your terminal under System Settings > Privacy & Security "
            "> Input Monitoring, and then quit and reopen the terminal."
        )
    return InputError(f"{cause} {remedy}")

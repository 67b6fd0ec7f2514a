"""A pygame window that shows a picture with lines of text under it."""

import os
import sys
import tempfile
from collections.abc import Sequence

import numpy as np

from ucf_envs import drawing

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
import pygame

LINE_HEIGHT = 22
MARGIN = 8

_open_windows: set["Window"] = set()


__all__ = ["Window"]


class NoDisplayError(OSError):
    pass


class Window:
    """A window for pictures of `shape`, with room for some `lines` of text under them."""

    def __init__(
        self, title: str, shape: Sequence[int], lines: int = 0, needs_display: bool = False
    ) -> None:
        # Probing for Wayland where there is none makes its library print an error of its own.
        if sys.platform == "linux":
            os.environ.setdefault("XDG_RUNTIME_DIR", tempfile.gettempdir())
        try:
            pygame.display.init()
            # Without a screen SDL quietly picks a driver that shows nothing.
            unseen = pygame.display.get_driver() in ("dummy", "offscreen")
        except pygame.error:
            unseen = needs_display = True
        if unseen and needs_display and os.environ.get("SDL_VIDEODRIVER") != "dummy":
            raise NoDisplayError("There is no display to open a window on. Run this on a desktop.")
        pygame.font.init()
        pygame.display.set_caption(title)
        text_height = lines * LINE_HEIGHT + 2 * MARGIN if lines else 0
        self._size = (shape[1], shape[0] + text_height)
        pygame.display.set_mode(self._size)
        self._clock = pygame.time.Clock()
        _open_windows.add(self)

    def show(self, picture: np.ndarray, lines: Sequence[str] = ()) -> None:
        # pygame has one window for the whole process, which another env may have resized.
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != self._size:
            screen = pygame.display.set_mode(self._size)
        screen.fill((32, 38, 50))
        screen.blit(pygame.surfarray.make_surface(picture.swapaxes(0, 1)), (0, 0))
        for index, line in enumerate(lines):
            top = len(picture) + MARGIN + index * LINE_HEIGHT + 3
            screen.blit(pygame.font.Font(None, 22).render(line, True, drawing.PAPER), (MARGIN, top))
        pygame.event.pump()
        pygame.display.flip()

    def wait(self, frames_per_second: float) -> None:
        self._clock.tick(frames_per_second)

    def inputs(self) -> list[int | tuple[int, int, bool]]:
        """Return the key codes and the clicks since the last call.

        A click is x, y and whether the right button made it. Closing the window counts as Escape.
        """
        inputs: list[int | tuple[int, int, bool]] = []
        for event in pygame.event.get():
            if event.type == pygame.QUIT:
                inputs.append(pygame.K_ESCAPE)
            elif event.type == pygame.KEYDOWN:
                inputs.append(event.key)
            elif event.type == pygame.MOUSEBUTTONDOWN and event.button in (1, 3):
                inputs.append((event.pos[0], event.pos[1], event.button == 3))
        return inputs

    def close(self) -> None:
        _open_windows.discard(self)
        if not _open_windows:
            pygame.display.quit()

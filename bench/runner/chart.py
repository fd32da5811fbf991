"""The README's chart: a bar for each speed-up, as SVG."""
from collections.abc import Sequence
from html import escape

from .results import Comparison

_WIDTH, _MARGIN, _BARS_LEFT, _BARS_WIDTH, _TOP, _ROW = 860, 16, 420, 370, 64, 40


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def draw(comparisons: Sequence[Comparison], caption: str) -> str:
    unit = _BARS_WIDTH / max(1, *(each.speedup for each in comparisons))
    bottom = _TOP + _ROW * len(comparisons)
    faint = 'font-size="12" fill="#57606a"'
    shapes = [f'<rect width="{_WIDTH}" height="{bottom + 28}" rx="6" fill="#fff"/>',
              _text(_MARGIN, 26, "Times as fast with partials", 'font-size="17" font-weight="600"'),
              _text(_MARGIN, 45, caption, faint)]
    for row, each in enumerate(comparisons):
        top, length = _TOP + _ROW * row, each.speedup * unit
        shapes += [
            _text(_MARGIN, top + 14, each.name),
            _text(_MARGIN, top + 29, f"against {each.baseline}", faint),
            f'<rect x="{_BARS_LEFT}" y="{top + 5}" width="{length:.1f}" height="22"'
            ' fill="#336791"/>',
            _text(_BARS_LEFT + length + 6, top + 21, f"{each.speedup:.1f}×", 'font-weight="600"')]
    shapes += [f'<path d="M{_BARS_LEFT + unit:.1f} {_TOP}V{bottom}" stroke="#d1242f"'
               ' stroke-dasharray="4 3"/>',
               _text(_BARS_LEFT + unit, bottom + 14, "1×", f'{faint} text-anchor="middle"')]
    opening = (f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {bottom + 28}"'
               f' width="{_WIDTH}" font-family="sans-serif" font-size="13" fill="#1f2328">')
    return "\n".join([opening, *shapes, "</svg>\n"])

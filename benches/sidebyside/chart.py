"""The import of `lineitem` as a bar chart in SVG."""

from .measure import median
from .targets import Results

LABELS = {
    "floor": "Reading the rows and discarding them",
    "ladle-parquet": "ladle, Parquet",
    "ladle-text": "ladle, text",
    "mydumper": "mydumper, text",
    "connectorx": "ConnectorX and pyarrow, Parquet",
    "sqoop-text": "Sqoop, text",
    "spark": "Spark JDBC, Parquet",
    "sqoop-parquet": "Sqoop, Parquet",
}
LEFT, LONGEST, ROW = 260, 400, 22


def draw(results: Results, rows: int) -> str:
    timed = (name for name in LABELS if name in results and not results[name].failure)
    bars = sorted((median(results[name].costs).wall, name) for name in timed)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{ROW * (len(bars) + 2)}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20" font-weight="bold">Seconds to import {rows:,} rows from MySQL</text>',
    ]
    for index, (seconds, name) in enumerate(bars):
        y, width = ROW * (index + 2), round(LONGEST * seconds / bars[-1][0])
        colour = "#0b6e4f" if name.startswith("ladle") else "#b0b0b0"
        parts += [
            f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{LABELS[name]}</text>',
            f'<rect x="{LEFT}" y="{y - 13}" width="{width}" height="16" fill="{colour}"/>',
            f'<text x="{LEFT + width + 6}" y="{y}">{seconds:.1f}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])

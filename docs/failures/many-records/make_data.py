"""Writes 40,000 records, which take about 300 MB as Python objects."""

import json

outline = [point + 0.5 for point in range(200)]
with open("annotations.json", "w") as file:
    file.write(json.dumps([{"image": image, "outline": outline} for image in range(40_000)]))

site_name: likewise
site_description: Similar rows, matched records and explained recommendations, from the table that you have.
theme:
  name: readthedocs
  highlightjs: false
strict: true
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
nav:
  - Start:
      - index.md
      - install.md
      - quickstart.md
      - concepts.md
      - by-hand.md
  - Guides:
      - guides/shop.md
      - guides/radio.md
      - guides/live.md
      - guides/vectors.md
      - guides/matching.md
      - guides/correlations.md
  - Topics:
      - models.md
      - reading.md
      - recommending.md
      - order.md
      - evaluation.md
      - similarity.md
      - serving.md
      - scale.md
      - command-line.md
      - migrating.md
  - Reference:
      - reference.md
      - benchmarks.md
      - data.md
      - model-file.md
  - Contributing:
      - contributing.md
      - architecture.md

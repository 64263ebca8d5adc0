site_name: recbole-dcmgnn
site_description: Multi-behavior recommendation for RecBole, for research and for shops
site_dir: build/site
use_directory_urls: false  # so that build/site/index.html opens without a server
exclude_docs: /generate/
hooks: [docs/generate/site.py]
extra_css: [site.css]

theme:
  name: material
  font: false  # the site loads nothing from elsewhere
  features: [content.code.copy, navigation.footer, navigation.indexes, search.highlight]
  palette:
    - media: "(prefers-color-scheme: light)"
      primary: teal
    - media: "(prefers-color-scheme: dark)"
      primary: teal
      scheme: slate
plugins: [search]
markdown_extensions:
  - pymdownx.superfences
  - tables
  - toc: {permalink: true}

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

# A pattern stands for the matching pages that are not yet listed.
nav:
  - Overview: index.md
  - guides/install.md
  - tutorial.md
  - For a shop:
      - guides/event-logs.md
      - guides/fitting.md
      - guides/large-logs.md
      - guides/recommending.md
      - guides/catalog.md
      - guides/lists.md
      - guides/evidence.md
      - guides/http.md
      - guides/customer-data.md
  - For research:
      - guides/training.md
      - guides/data-sets.md
      - guides/evaluation.md
      - guides/experiments.md
      - guides/own-models.md
      - guides/*.md
  - Models:
      - models/choosing.md
      - models/dcmgnn.md
      - models/pattern-rank.md
      - models/*.md
  - Benchmarks:
      - benchmarks/index.md
      - benchmarks/*[!1].md
      - Measured with 0.1.0: [benchmarks/*_0_1.md]
      - benchmarks/*.md
  - Reference:
      - reference/commands.md
      - reference/python.md
      - reference/settings.md
      - reference/*.md
  - limits.md
  - glossary.md
  - architecture.md

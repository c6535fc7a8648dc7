# `mkdocs build` makes the site in site/, and `mkdocs serve` shows it.
site_name: subspan
site_description: Bayesian regression in subspaces
# So that the built pages also open from a folder.
use_directory_urls: false
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [scripts/site/readme_as_home.py]
extra_css: [site.css]

theme:
  name: material
  font: false
  features: [navigation.sections, navigation.footer, content.code.copy]

markdown_extensions:
  - pymdownx.highlight:
      # So that site.css can tell a command from its output.
      pygments_lang_class: true
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # GitHub's anchors, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify { kwds: { case: lower } }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [crates/python/python]
          options:
            # It reads the sources, so the package need not be built.
            allow_inspection: false
            docstring_options: { warn_missing_types: false, ignore_init_summary: true }
            filters: ["!^_"]
            members_order: source
            separate_signature: true
            show_root_heading: true
            show_root_full_path: false
            show_signature_annotations: true
            signature_crossrefs: true
            show_labels: false
            inherited_members: true
            docstring_section_style: list
            show_source: false
            show_bases: false
            line_length: 90

nav:
  - Start:
      - What subspan is for: index.md
      - concepts.md
  - Predict from a table:
      - your-data.md
      - python.md
      - choosing.md
      - large.md
  - Give a network uncertainty:
      - networks.md
      - network-losses.md
      - network-subspaces.md
  - Run experiments:
      - first-experiment.md
      - figures.md
      - plugins.md
      - generators.md
      - worked-study.md
      - long-runs.md
  - Read the findings:
      - paper.md
      - studies.md
      - networks-study.md
      - performance.md
  - Look it up:
      - compare.md
      - data-files.md
      - python-reference.md
      - large-reference.md
      - network-reference.md
      - experiments.md
      - figure-reference.md
      - plugin-reference.md
      - long-run-reference.md
      - results.md
      - maths.md
      - library.md
      - Python API:
          - subspan: api/subspan.md
          - subspan.sklearn: api/sklearn.md
          - subspan.torch: api/torch.md
  - Change subspan:
      - architecture.md
      - contributing.md

# The manual as a site: `zensical serve` shows it, and `zensical build --strict` writes site/.
site_name: emgdecomp
site_description: From thumb EMG recordings to diffusion fits on reaction time and premotor time
exclude_docs: |
  *.py
  __pycache__/

theme:
  font: false  # The theme's fonts would come from another host.
  icon:
    logo: material/pulse
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]
extra:
  generator: false
extra_css: [site.css]
extra_javascript: [site.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true, toc_depth: 3 }

nav:
  - Start: index.md
  - Tutorial: tutorial.md
  - Prepare your data:
      - recordings.md
      - study.md
      - review.md
      - exclusions.md
      - tables.md
  - Fit and report:
      - models.md
      - formulas.md
      - running.md
      - checking.md
      - comparing.md
      - report.md
  - Ask further questions:
      - hypotheses.md
      - variants.md
      - individual-differences.md
      - planning.md
  - Other models:
      - mixed.md
      - conflict.md
      - partial-errors.md
      - motor-time.md
      - dstarm.md
  - Other tools:
      - simulating.md
      - python.md
      - hddm.md
  - Methods:
      - onsets.md
      - diffusion.md
  - Reference:
      - commands.md
      - study-keys.md
      - model-keys.md
      - design-keys.md
      - results.md
      - functions.md
  - For contributors:
      - architecture.md
      - numerics.md
      - benchmarks.md

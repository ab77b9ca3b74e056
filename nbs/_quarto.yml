project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true
    code-overflow: wrap
    html-math-method: mathml # needs no script from the network
    grid:
      body-width: 1050px

website:
  title: statgrav
  page-navigation: true
  sidebar:
    style: docked
    search: true

metadata-files: [sidebar.yml]

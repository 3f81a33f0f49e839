# GitHub's image of macOS 27, whose label actionlint does not know.
self-hosted-runner:
  labels: [xcode-27]

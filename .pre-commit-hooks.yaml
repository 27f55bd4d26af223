- id: provost-verify
  name: provost verify
  description: Judges what the commit would hold by its tests, in a sandbox. Needs provost on PATH.
  entry: provost verify --staged
  language: system
  pass_filenames: false
  # A commit that only deletes files can break tests too.
  always_run: true
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0

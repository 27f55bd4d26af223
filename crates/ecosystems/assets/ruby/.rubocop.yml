AllCops:
  TargetRubyVersion: 2.6
  NewCops: disable
  SuggestExtensions: false
Metrics:
  Enabled: false

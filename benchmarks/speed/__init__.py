"""Time beside F-FNO, an earlier commit, the processor's own rate and the simulators."""

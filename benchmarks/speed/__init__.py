"""Time beside the ResNet, the paper's form, the processor's own rate and the simulators."""

"""The compact form, in which a frame is K numbers. docs/method.md describes it."""

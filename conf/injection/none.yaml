# The model takes no boxes.
_target_: components.injection.NoInjection

"""How large each input may be. docs/limits.md lists these for users."""

POLICY_BYTES = 2_000_000
ACTION_CHARACTERS = 10_000_000
ACTION_VALUES = 200_000
NESTING = 64
HISTORY_STEPS = 200_000
SHAPES_PER_TOOL = 8
SHAPES_PER_POLICY = 256

TOOLBOX_SECONDS = 10.0
# All the calls of one function in one check, or three times its own timeout if that is more.
TOOLBOX_SECONDS_PER_CHECK = 30.0

CODE_CHARACTERS = 20_000
STEPS_PER_RULE = 1_000_000
INTEGER_BITS = 1024

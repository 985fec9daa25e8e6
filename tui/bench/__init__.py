"""The workbench: the state that both shells show, and what can be done to it. It draws nothing."""

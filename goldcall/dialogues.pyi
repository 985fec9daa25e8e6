from dialogues import *

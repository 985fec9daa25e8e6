from agent import *

"""How ended work goes on: for a person's retry, a schedule's, or a handler's.

A retry has two steps. First `corrections` writes what the person said into the frames. Then
`resuming` decides, frame by frame, what goes on and from where. The machine asks it as it reaches
each frame, and `survey` asks it the same questions beforehand to make the plan that people read.
"""

"""A face through a video: `follow.follow_video` finds it in each frame, and `curves.performance` fits it there."""

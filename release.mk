# The image and the release archives. The Makefile includes this file.

//go:build !linux

package driver

import "io"

func hintBuffer([]byte) {}

func hintPipe(io.Writer, int) {}

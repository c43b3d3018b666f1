//go:build !linux

package driver

import "io"

func reserve(int64, io.Reader) []byte { return nil }

//go:build !windows

package store

import "os"

// MakePrivateDir makes a folder that other users cannot read. One that exists is left as it is.
func MakePrivateDir(dir string) error { return os.MkdirAll(dir, 0o700) }

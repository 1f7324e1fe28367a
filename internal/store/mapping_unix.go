//go:build linux || darwin

package store

import (
	"os"
	"syscall"
)

const canMapFiles = true

// mapFile returns the start of a file as memory that shows what any process writes there.
func mapFile(file *os.File, size int) ([]byte, error) {
	return syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ, syscall.MAP_SHARED)
}

func unmapFile(mapped []byte) error { return syscall.Munmap(mapped) }

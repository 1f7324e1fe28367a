//go:build !linux && !darwin

package store

import (
	"errors"
	"os"
)

const canMapFiles = false

func mapFile(*os.File, int) ([]byte, error) { return nil, errors.ErrUnsupported }

func unmapFile([]byte) error { return errors.ErrUnsupported }

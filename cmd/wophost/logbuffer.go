package main

import (
	"io"
	"sync"
	"time"
)

// A busy host logs thousands of lines a second, and a write of one costs more than making it.
const (
	logPause       = 2 * time.Millisecond
	logBufferBytes = 64 << 10
)

// logBuffer writes a line at once, and gathers those that follow it within logPause into one write.
type logBuffer struct {
	out io.Writer

	mu        sync.Mutex
	gathering bool
	gathered  []byte
}

func (b *logBuffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.gathering {
		b.gathering = true
		time.AfterFunc(logPause, b.flush)
		return b.out.Write(line)
	}
	if b.gathered = append(b.gathered, line...); len(b.gathered) >= logBufferBytes {
		b.writeGathered()
	}
	return len(line), nil
}

func (b *logBuffer) flush() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gathering = false
	b.writeGathered()
}

func (b *logBuffer) writeGathered() {
	if len(b.gathered) > 0 {
		_, _ = b.out.Write(b.gathered) // there is nowhere to report that the log fails
		b.gathered = b.gathered[:0]
	}
}

package main

import (
	"errors"
	"io"
	"log"
	"net"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// relay stands for a network between a system and its database. It holds each of
// the server's answers for a whole round trip, and never limits how much is under way.
type relay struct {
	listener net.Listener
	server   string
	delay    time.Duration
	// roundTrips counts the times that a connection got an answer after it had sent something.
	roundTrips atomic.Int64
}

func openRelay(server string, delay time.Duration) (*relay, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &relay{listener: listener, server: server, delay: delay}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				if err := r.serve(client); err != nil {
					log.Printf("relay: %v", err)
				}
			}()
		}
	}()
	return r, nil
}

// serve returns when either side has hung up, which is no error.
func (r *relay) serve(client net.Conn) error {
	defer client.Close()
	server, err := net.Dial("tcp", r.server)
	if err != nil {
		return err
	}
	defer server.Close()
	timer, err := newFineTimer()
	if err != nil {
		return err
	}
	defer timer.file.Close()

	var asked atomic.Bool
	go func() {
		defer server.Close()
		eachRead(client, func(data []byte) bool {
			asked.Store(true)
			_, err := server.Write(data)
			return err == nil
		})
	}()
	type answer struct {
		data []byte
		due  time.Time
	}
	answers := make(chan answer, 1024)
	go func() {
		defer close(answers)
		eachRead(server, func(data []byte) bool {
			if asked.Swap(false) {
				r.roundTrips.Add(1)
			}
			answers <- answer{slices.Clone(data), time.Now().Add(r.delay)}
			return true
		})
	}()
	for a := range answers {
		err = errors.Join(err, timer.sleepUntil(a.due))
		_, _ = client.Write(a.data) // a client that has gone ends its own reads, and so the server's
	}
	return err
}

func eachRead(from io.Reader, use func([]byte) bool) {
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !use(buffer[:n]) {
			return
		}
	}
}

// fineTimer is a timerfd. An idle Go program's own timers wake it in whole milliseconds.
type fineTimer struct {
	fd   int
	file *os.File
}

func newFineTimer() (fineTimer, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return fineTimer{}, err
	}
	return fineTimer{fd, os.NewFile(uintptr(fd), "timer")}, nil
}

func (t fineTimer) sleepUntil(due time.Time) error {
	left := time.Until(due)
	if left <= 0 {
		return nil
	}
	if err := unix.TimerfdSettime(t.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(left.Nanoseconds())}, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := t.file.Read(expirations[:])
	return err
}

package loop

import "time"

// workerPatience is how long a goroutine waits for another task before it ends.
const workerPatience = 100 * time.Millisecond

var idleWorkers = make(chan func())

// Go is the go statement for tasks that come thick and fast and call deep, such as
// HTTP requests. It reuses a goroutine that has just finished one, because growing
// a new stack is a thirtieth of all that such a task costs. It never waits.
func Go(task func()) {
	select {
	case idleWorkers <- task:
	default:
		go work(task)
	}
}

func work(task func()) {
	task()
	for idle := time.NewTimer(workerPatience); ; idle.Reset(workerPatience) {
		select {
		case task = <-idleWorkers:
			task()
		case <-idle.C:
			return
		}
	}
}

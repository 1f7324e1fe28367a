// Package soak holds the crash test. It loads real wophost processes while it
// kills and freezes them and breaks their database, and then holds what the
// hosts have stored against what clients and receivers were told.
//
// The flag -kills sets its length and -seed its choice of orders and faults.
// Timing belongs to the machine, so a seed repeats a plan and not a history.
package soak

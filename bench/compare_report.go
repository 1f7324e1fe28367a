package main

import (
	"fmt"
	"strings"
)

// latencyAim is the most that one client's p50 should be of the best peer's.
const latencyAim = 0.5

// printRatios has a row for each workload and engine, against the best peer on the
// same kind of store. A ratio that misses its aim says so.
func printRatios(title string, entrants []*entrant, withAims bool) {
	t := newTable(title, "Workload", "Runs/s, 64 clients", "Best peer's", "Ratio", "p50 ms, one client", "Best peer's", "Ratio")
	for _, w := range workloads {
		for _, e := range entrants {
			if e.isPeer() {
				continue
			}
			rate := e.against(entrants, w, manyClients, turn.runsPerSecond, func(a, b float64) bool { return a > b })
			p50 := e.against(entrants, w, 1, func(t turn) float64 { return 1e3 * t.p50Seconds() }, func(a, b float64) bool { return a < b })
			if rate.ratios == nil && p50.ratios == nil {
				continue
			}
			row := append(append([]string{w.title + ", " + engineNames[e.engine]}, rate.cells()...), p50.cells()...)
			if aim := w.aims[e.engine]; withAims && aim > 0 && rate.ratios != nil {
				row[3] += verdict(rate.ratios.median() >= aim, aim)
			}
			if withAims && p50.ratios != nil {
				row[6] += verdict(p50.ratios.median() <= latencyAim, latencyAim)
			}
			t.add(row...)
		}
	}
	t.print()
}

func verdict(met bool, aim float64) string {
	if met {
		return fmt.Sprintf(", meets %g", aim)
	}
	return fmt.Sprintf(", **misses %g**", aim)
}

// match is a figure of wophost's beside the best peer's. It has no ratios unless both were measured.
type match struct {
	ours, theirs float64
	peer         string
	ratios       ratios
}

func (e *entrant) against(entrants []*entrant, w workload, clients int, figureOf func(turn) float64, better func(a, b float64) bool) (m match) {
	ours := e.turnsAt(w, clients)
	for _, peer := range entrants {
		theirs := peer.turnsAt(w, clients)
		if !peer.isPeer() || peer.engine != e.engine || ours == nil || theirs == nil {
			continue
		}
		if median := theirs.median(figureOf); m.ratios == nil || better(median, m.theirs) {
			m = match{ours.median(figureOf), median, peer.title, ours.over(theirs, figureOf)}
		}
	}
	return m
}

func (e *entrant) turnsAt(w workload, clients int) turns {
	if r := e.results[w.name]; r != nil {
		return r.turns[clients]
	}
	return nil
}

func (m match) cells() []string {
	if m.ratios == nil {
		return []string{none, none, none}
	}
	return []string{figure(m.ours), m.peer + " " + figure(m.theirs), m.ratios.String()}
}

// printDetails has a row for each workload and system, which ends with a count that one client's runs gave.
func printDetails(title string, entrants []*entrant, countTitle string, count func(*result) string) {
	t := newTable(title, "Workload", "System", "Runs/s, 64 clients", "p99 ms", "CPU µs a run", "RSS MiB", "p50 ms, one client", "p99 ms", countTitle)
	for _, w := range workloads {
		title := w.title
		for _, e := range entrants {
			r := e.results[w.name]
			if r == nil || len(r.turns) == 0 {
				continue
			}
			row := []string{title, e.label(), none, none, none, r.memory, none, none, count(r)}
			if many := r.turns[manyClients]; many != nil {
				row[2], row[3], row[4] = figure(many.median(turn.runsPerSecond)), milliseconds(many.p99()), whole(1e6*many.median(turn.cpuSeconds))
			}
			if one := r.turns[1]; one != nil {
				row[6], row[7] = figure(1e3*one.median(turn.p50Seconds)), milliseconds(one.p99())
			}
			t.add(row...)
			title = ""
		}
	}
	t.print()
}

func printDelays(entrants []*entrant) {
	var delays []string
	for _, e := range entrants {
		if e.target != nil {
			delays = append(delays, fmt.Sprintf("%.2f ms for %s", 1e3*e.target.database.measuredDelay.Seconds(), e.title))
		}
	}
	if delays != nil {
		fmt.Printf("The relay lengthened an empty query by %s.\n\n", strings.Join(delays, " and "))
	}
}

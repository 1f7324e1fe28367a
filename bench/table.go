package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// none fills a cell that has no figure.
const none = "–"

// table is printed as Markdown.
type table struct {
	title  string
	header []string
	rows   [][]string
}

func newTable(title string, header ...string) *table { return &table{title: title, header: header} }

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// perEngine has a column for each engine, and a row for each thing measured.
type perEngine struct {
	*table
	engines []string
}

func newPerEngine(title string, engines []string) perEngine {
	return perEngine{newTable(title, append([]string{"Measurement"}, names(engines, func(e string) string { return engineNames[e] })...)...), engines}
}

// recorder takes one engine's figures.
type recorder func(measurement, figure string)

func (t perEngine) column(engine string) recorder {
	return func(measurement, figure string) {
		row := slices.IndexFunc(t.rows, func(row []string) bool { return row[0] == measurement })
		if row < 0 {
			row = len(t.rows)
			t.add(append([]string{measurement}, slices.Repeat([]string{none}, len(t.engines))...)...)
		}
		t.rows[row][1+slices.Index(t.engines, engine)] = figure
	}
}

func (t *table) print() {
	if len(t.rows) == 0 {
		return
	}
	fmt.Printf("### %s\n\n| %s |\n|---%s|\n", t.title, strings.Join(t.header, " | "), strings.Repeat("|--:", len(t.header)-1))
	for _, row := range t.rows {
		fmt.Printf("| %s |\n", strings.Join(row, " | "))
	}
	fmt.Println()
}

func whole[T int | int64 | float64](n T) string { return humanize.Comma(int64(math.Round(float64(n)))) }

// figure keeps two or three digits of a small number.
func figure(n float64) string {
	switch {
	case n >= 100:
		return whole(n)
	case n >= 1:
		return fmt.Sprintf("%.1f", n)
	}
	return fmt.Sprintf("%.2f", n)
}

func milliseconds(d time.Duration) string { return figure(d.Seconds() * 1000) }

func mebibytes(n uint64) string { return whole(float64(n) / (1 << 20)) }

// Package cron says when a cron expression's ticks fall in a time zone.
//
// The library only matches a calendar, in UTC. What a change of the clocks does
// is decided here, because the library fires twice in a repeated hour.
package cron

import (
	"errors"
	"fmt"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

// The fifth Monday of a February can be 40 years from the one before.
const searchYears = 41

var parser = gocron.MustNewParser(gocron.SecondOptional | gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow |
	gocron.Descriptor | gocron.DowOrDom | gocron.DomL | gocron.DowNth | gocron.DowLast).WithMaxSearchYears(searchYears)

// Timetable is a series of ticks, each on a whole second.
type Timetable struct {
	calendar *gocron.SpecSchedule
	zone     *time.Location
	// everyHour is set if the ticks keep their pace when the clocks change, and not their time of day.
	everyHour bool
}

// Parse reads five fields, six with the seconds first, or a name such as @daily.
// It refuses a date that never comes.
func Parse(expression string, zone *time.Location) (*Timetable, error) {
	expression = strings.TrimSpace(expression)
	if strings.Contains(expression, "=") {
		return nil, errors.New("put the time zone in timezone, and only the fields here")
	}
	if count := len(strings.Fields(expression)); !strings.HasPrefix(expression, "@") && count != 5 && count != 6 {
		return nil, fmt.Errorf("needs five fields (minute, hour, day, month, weekday), or six with the second first, not %d", count)
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return nil, fmt.Errorf("is not a cron expression: %w", err)
	}
	calendar, ok := parsed.(*gocron.SpecSchedule)
	if !ok {
		return nil, errors.New("must name times on the clock, such as */15 * * * * for every 15 minutes")
	}
	calendar.Location = time.UTC
	// A fixed start makes the verdict the same whenever a definition is read.
	if calendar.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, errors.New("names a date that never comes")
	}
	const allHours = 1<<24 - 1
	return &Timetable{calendar: calendar, zone: zone, everyHour: calendar.Hour&allHours == allHours}, nil
}

// Zone finds an IANA time zone. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// These two would differ from host to host.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, errors.New("is not a time zone; use its IANA name, such as Europe/Berlin or America/New_York")
	}
	return zone, nil
}

// Next returns the first tick after a moment, in the timetable's zone. A time of
// day that the clocks skip falls at the moment they jump, and one that they repeat
// falls the first time only.
func (t *Timetable) Next(after time.Time) time.Time {
	from := after.Truncate(time.Second).Add(time.Second).In(t.zone)
	// Each round searches one stretch of time in which the zone's offset is constant.
	for {
		offset := offsetAt(from)
		start, end := from.ZoneBounds()
		if !end.IsZero() && !end.After(from) {
			// Past its table of changes, package time ends a leap year a day early.
			end = end.Add(24 * time.Hour)
		}
		earliest := from.UTC().Add(offset)
		if !t.everyHour && !start.IsZero() {
			// Begin where the clock stood before it was changed.
			stood := start.UTC().Add(offsetAt(start.Add(-time.Second)))
			if from.Equal(start) || stood.After(earliest) {
				earliest = stood
			}
		}
		tick := t.calendar.Next(earliest.Add(-time.Second)).Add(-offset).In(t.zone)
		switch {
		case tick.Before(from):
			return from
		case end.IsZero() || tick.Before(end):
			return tick
		}
		from = end
	}
}

func offsetAt(moment time.Time) time.Duration {
	_, seconds := moment.Zone()
	return time.Duration(seconds) * time.Second
}

// Latest returns the last tick up to now, given an earlier one. It halves the
// span, so years of ticks cost a few dozen steps.
func (t *Timetable) Latest(tick, now time.Time) time.Time {
	for limit := now; t.Next(tick).Compare(now) <= 0; {
		middle := tick.Add(limit.Sub(tick) / 2)
		if next := t.Next(middle); next.After(now) {
			limit = middle
		} else {
			tick = next
		}
	}
	return tick
}

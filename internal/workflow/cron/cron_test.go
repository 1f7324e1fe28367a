package cron_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/wophost/wophost/internal/workflow/cron"
)

func parse(t *testing.T, expression, zoneName string) (*cron.Timetable, *time.Location) {
	t.Helper()
	zone, err := cron.Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	timetable, err := cron.Parse(expression, zone)
	if err != nil {
		t.Fatal(err)
	}
	return timetable, zone
}

func TestTicks(t *testing.T) {
	for _, c := range []struct{ name, cron, zone, from, want string }{
		{"a skipped time", "30 2 * * *", "Europe/Berlin", "2027-03-27", "03-27T02:30:00+01 03-28T03:00:00+02 03-29T02:30:00+02"},
		{"a repeated time", "30 2 * * *", "Europe/Berlin", "2027-10-31", "10-31T02:30:00+02 11-01T02:30:00+01"},
		{"hourly through a repeat", "30 * * * *", "America/New_York", "2027-11-07", "11-07T00:30:00-04 11-07T01:30:00-04 11-07T01:30:00-05 11-07T02:30:00-05"},
		{"hourly through a skip", "30 * * * *", "America/New_York", "2027-03-14", "03-14T00:30:00-05 03-14T01:30:00-05 03-14T03:30:00-04"},
		{"seconds", "*/20 * * * * *", "", "2027-01-01", "01-01T00:00:20Z 01-01T00:00:40Z 01-01T00:01:00Z"},
		{"a day or a weekday", "0 0 13 * 5", "", "2027-01-07", "01-08T00:00:00Z 01-13T00:00:00Z 01-15T00:00:00Z"},
		{"Sunday as 7", " 0  9 * * 7\n", "", "2027-01-01", "01-03T09:00:00Z"},
		{"the last day", "0 0 L * *", "", "2028-02-01", "02-29T00:00:00Z 03-31T00:00:00Z"},
		{"the first Monday", "0 0 * * mon#1", "", "2027-01-01", "01-04T00:00:00Z 02-01T00:00:00Z"},
		{"the last Friday", "0 0 * * FRI#L", "", "2027-01-01", "01-29T00:00:00Z 02-26T00:00:00Z"},
		{"a leap day", "0 0 29 2 *", "Europe/Berlin", "2096-03-01", "02-29T00:00:00+01"},
		{"a name", "@daily", "Asia/Tokyo", "2027-01-01", "01-02T00:00:00+09"},
	} {
		timetable, zone := parse(t, c.cron, c.zone)
		tick, _ := time.ParseInLocation(time.DateOnly, c.from, zone)
		for want := range strings.FieldsSeq(c.want) {
			if tick = timetable.Next(tick); tick.Format("01-02T15:04:05Z07") != want {
				t.Errorf("%s: got %v, want %s", c.name, tick, want)
			}
		}
	}
}

func TestADailyJobTicksOnceEveryDay(t *testing.T) {
	for _, name := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Antarctica/Troll", "Africa/Casablanca"} {
		for _, expression := range []string{"0 0 * * *", "45 1 * * *", "0 2 * * *", "15 2 * * *", "0 3 * * *", "30 23 * * *"} {
			timetable, zone := parse(t, expression, name)
			for _, year := range []int{2027, 2040} {
				tick := time.Date(year, 1, 1, 0, 0, -1, 0, zone)
				for day := range 370 {
					next, want := timetable.Next(tick), time.Date(year, 1, 1+day, 0, 0, 0, 0, time.UTC)
					if next.Format(time.DateOnly) != want.Format(time.DateOnly) || !timetable.Next(next.Add(-time.Millisecond)).Equal(next) {
						t.Fatalf("%s in %s: after %v comes %v", expression, name, tick, next)
					}
					tick = next
				}
			}
		}
	}
}

func TestLatestAgreesWithWalking(t *testing.T) {
	for _, expression := range []string{"* * * * * *", "*/7 * * * *", "30 2 * * *"} {
		timetable, zone := parse(t, expression, "Europe/Berlin")
		first := timetable.Next(time.Date(2027, 3, 1, 0, 0, 0, 0, zone))
		for tick, i := first, 0; i < 300; i++ {
			next := timetable.Next(tick)
			for _, now := range []time.Time{tick, next.Add(-time.Millisecond)} {
				if got := timetable.Latest(first, now); !got.Equal(tick) {
					t.Fatalf("%s at %v: got %v, want %v", expression, now, got, tick)
				}
			}
			tick = next
		}
	}
}

func TestRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 30 2 *": "never comes", "0 0 31 4,6 *": "never comes", "": "five fields", "0 3 * *": "five fields", "0 0 0 * * * 2030": "five fields",
		"TZ=UTC": "timezone", "61 * * * *": "not a cron", "*/0 * * * *": "not a cron", "@every 5m": "on the clock", "@reboot": "not a cron", ", * * * *": "",
	} {
		if _, err := cron.Parse(expression, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", expression, err)
		}
	}
}

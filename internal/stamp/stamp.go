// Package stamp writes times as the wire has them: RFC 3339, in UTC, to the millisecond.
package stamp

import "time"

// Time returns t as a timestamp.
func Time(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// Millis returns a time from the database as a timestamp, and "" for 0, which stands for none.
func Millis(unixMs int64) string {
	if unixMs == 0 {
		return ""
	}
	return Time(time.UnixMilli(unixMs))
}

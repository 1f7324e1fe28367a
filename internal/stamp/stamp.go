// Package stamp writes times as the wire has them: RFC 3339, in UTC, to the millisecond.
package stamp

import "time"

// Time returns t as a timestamp.
func Time(t time.Time) string { return string(Append(make([]byte, 0, 32), t)) }

// Append adds t's timestamp to text.
func Append(text []byte, t time.Time) []byte {
	// Package time writes this layout four times as fast as one with milliseconds.
	text = t.UTC().AppendFormat(text, time.RFC3339)
	ms := t.Nanosecond() / int(time.Millisecond)
	return append(text[:len(text)-len("Z")], '.', '0'+byte(ms/100), '0'+byte(ms/10%10), '0'+byte(ms%10), 'Z')
}

// Millis returns a time from the database as a timestamp, and "" for 0, which stands for none.
func Millis(unixMs int64) string {
	if unixMs == 0 {
		return ""
	}
	return Time(time.UnixMilli(unixMs))
}

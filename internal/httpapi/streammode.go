package httpapi

import (
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/fault"
)

const (
	modeValues   = "values"
	modeUpdates  = "updates"
	modeMessages = "messages"
	modeDebug    = "debug"
)

var servedModes = []string{modeValues, modeUpdates, modeMessages, modeDebug}

// streamModes is the value of streamMode: values alone, or a list of the others.
type streamModes []string

func parseStreamModes(text string) (streamModes, error) {
	if text == "" {
		return streamModes{modeUpdates}, nil
	}
	var modes streamModes
	for mode := range strings.SplitSeq(text, ",") {
		if !slices.Contains(servedModes, mode) || mode == modeValues && text != modeValues {
			return nil, fault.New(fault.UnsupportedStreamMode, "streamMode must be values, or a list of updates, messages and debug").
				With(fault.Details{Supported: servedModes})
		}
		if !slices.Contains(modes, mode) {
			modes = append(modes, mode)
		}
	}
	return modes, nil
}

func (modes streamModes) sendSnapshots() bool { return modes[0] == modeValues }

// frameName returns the name that an event of the type is sent under, or "" if
// it is not sent. The messages mode carries a model's output, which no node
// type here produces, so it admits nothing.
func (modes streamModes) frameName(eventType string) string {
	for _, mode := range modes {
		switch {
		case mode == modeMessages || mode != modeDebug && !isUpdate(eventType):
		case mode == modeValues:
			return snapshotFrame
		case len(modes) > 1:
			return mode
		default:
			return eventType
		}
	}
	return ""
}

func isUpdate(eventType string) bool {
	switch subject, change, _ := strings.Cut(eventType, "."); subject {
	case "run", "interrupt", "artifact":
		return true
	case "node":
		return change != "started" && change != "retried"
	default:
		return false
	}
}

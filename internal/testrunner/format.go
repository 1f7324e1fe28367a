package testrunner

import (
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/workflow/document"
)

// These types are the keys of a test file. docs/testing.md explains them.

type fileSpec struct {
	Workflow  string                    `json:"workflow"`
	Children  []string                  `json:"children"`
	People    map[string]personSpec     `json:"people"`
	Responses map[string][]responseSpec `json:"responses"`
	Cases     []caseSpec                `json:"cases" required:""`
}

type personSpec struct {
	Email       string   `json:"email"`
	Groups      []string `json:"groups"`
	Roles       []string `json:"roles"`
	StandsInFor []string `json:"standsInFor"`
}

type caseSpec struct {
	Item      *document.Item            `json:"-"`
	Name      string                    `json:"name" required:""`
	Now       string                    `json:"now"`
	StartedBy string                    `json:"startedBy"`
	Inputs    map[string]jsontext.Value `json:"inputs"`
	Trigger   string                    `json:"trigger"`
	Message   *messageSpec              `json:"message"`
	Responses map[string][]responseSpec `json:"responses"`
	Steps     []stepSpec                `json:"steps"`
	Expect    *expectSpec               `json:"expect" required:""`

	start time.Time
}

// messageSpec is a webhook's message, or the content of a response.
type messageSpec struct {
	Headers map[string]string `json:"headers"`
	Body    jsontext.Value    `json:"body"`
	Text    *string           `json:"text"`
}

type responseSpec struct {
	Item *document.Item `json:"-"`
	messageSpec
	Status int          `json:"status"`
	Fail   string       `json:"fail" enum:"connect timeout"`
	When   *callPattern `json:"when"`
}

type stepSpec struct {
	Item   *document.Item `json:"-"`
	Pass   jsontext.Value `json:"pass"`
	Accept string         `json:"accept"`
	Reject string         `json:"reject"`
	Edit   string         `json:"edit"`
	Refine string         `json:"refine"`
	Ask    string         `json:"ask"`
	Answer string         `json:"answer"`
	Post   string         `json:"post"`
	Cancel bool           `json:"cancel"`
	Expect *expectSpec    `json:"expect"`

	By       string                    `json:"by"`
	Index    *int                      `json:"item"`
	Comment  string                    `json:"comment"`
	Artifact jsontext.Value            `json:"artifact"`
	With     map[string]jsontext.Value `json:"with"`
	Value    jsontext.Value            `json:"value"`
	Refused  string                    `json:"refused"`

	// verb is the key that says what the step does, and node the full name of what it acts on.
	verb, node string
	span       time.Duration
}

// The patterns are decoded only so that their keys are checked. Matching reads their items.

type runPattern struct {
	Outcome string `json:"outcome" enum:"completed failed cancelled waiting ignored refused"`
	Error   *struct {
		Code    string         `json:"code"`
		Message jsontext.Value `json:"message"`
		Node    string         `json:"node"`
	} `json:"error"`
	Outputs   map[string]jsontext.Value `json:"outputs"`
	Variables map[string]jsontext.Value `json:"variables"`
	Nodes     map[string]struct {
		State   string                    `json:"state" enum:"unreached running retrying suspended completed failed skipped cancelled"`
		Outputs map[string]jsontext.Value `json:"outputs"`
	} `json:"nodes"`
}

type expectSpec struct {
	Item *document.Item `json:"-"`
	runPattern
	// Calls is a list of callPattern, or a count for each of some nodes.
	Calls    *document.Item `json:"calls"`
	Gates    []gatePattern  `json:"gates"`
	Notes    []notePattern  `json:"notes"`
	Children []struct {
		runPattern
		Workflow string `json:"workflow"`
		Index    int    `json:"item"`
	} `json:"children"`
}

type originPattern struct {
	Node  string         `json:"node"`
	Index int            `json:"item"`
	At    jsontext.Value `json:"at"`
}

type callPattern struct {
	originPattern
	Method  string                    `json:"method"`
	URL     jsontext.Value            `json:"url"`
	Query   map[string]jsontext.Value `json:"query"`
	Headers map[string]jsontext.Value `json:"headers"`
	Body    jsontext.Value            `json:"body"`
}

type gatePattern struct {
	originPattern
	Title       jsontext.Value `json:"title"`
	Description jsontext.Value `json:"description"`
	Artifact    jsontext.Value `json:"artifact"`
	Outcome     string         `json:"outcome" enum:"pending approved edited sent-back rejected timed-out cancelled answered"`
	Deciders    []string       `json:"deciders"`
	ApprovedBy  []string       `json:"approvedBy"`
	Reminders   int            `json:"reminders"`
}

type notePattern struct {
	originPattern
	To      []string       `json:"to"`
	Title   jsontext.Value `json:"title"`
	Message jsontext.Value `json:"message"`
}

package journal

import (
	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/ids"
)

// ListBegun says that a node is to run a child for each item.
type ListBegun struct {
	WorkflowID string     `json:"workflowId"`
	Items      expr.Value `json:"items"`
	// Inputs go to every child.
	Inputs         expr.Values `json:"inputs,omitempty"`
	MaxConcurrency int         `json:"maxConcurrency"`
	Collect        bool        `json:"collect,omitzero"`
	// Continues keeps what the node's last list, which had the same items, got done.
	Continues bool `json:"continues,omitzero"`
}

func (*ListBegun) kind() string { return ".list-begun" }

// ItemStatus is how one item of a list ended.
type ItemStatus string

// A child whose approval was not granted is ItemRejected, even if it went on to complete.
const (
	ItemCompleted ItemStatus = "completed"
	ItemRejected  ItemStatus = "rejected"
	ItemFailed    ItemStatus = "failed"
	ItemCancelled ItemStatus = "cancelled"
)

// ItemEnded keeps an item's result, and releases its child.
type ItemEnded struct {
	Index int `json:"index,omitzero"`
	// RunID is absent if no child could be started.
	RunID  ids.Bound  `json:"runId,omitzero"`
	Status ItemStatus `json:"status"`
	// Outputs is absent unless the child completed, and once the list has no room for more.
	Outputs          expr.Value `json:"outputs,omitzero"`
	Failure          *Failure   `json:"failure,omitzero"`
	PassedRestricted bool       `json:"passedRestricted,omitzero"`
}

func (*ItemEnded) kind() string { return ".item-ended" }

// ItemsHeld says that the tenant's quota has no room for a list's next child.
type ItemsHeld struct {
	Until int64 `json:"until"`
}

func (*ItemsHeld) kind() string { return ".items-held" }

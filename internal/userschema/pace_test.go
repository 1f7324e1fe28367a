package userschema_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/wophost/wophost/internal/must"
	"github.com/wophost/wophost/internal/userschema"
)

type pacer struct{ paces int }

func (p *pacer) Pace() { p.paces++ }

func TestOneLongMatchIsPacedAndCanBeStopped(t *testing.T) {
	schema := must.Get(userschema.Compile([]byte(`{"pattern":"[ab]{1000}c"}`)))
	var work pacer
	stopped := errors.New("stopped")
	budget := userschema.Budget{Pacer: &work, Cancelled: func() error {
		if work.paces > 5 {
			return stopped
		}
		return nil
	}}
	if err := schema.ValidateWithin(&budget, []byte(`"`+strings.Repeat("a", 2000)+`"`)); !errors.Is(err, stopped) {
		t.Errorf("%v, after %d paces", err, work.paces)
	}
}

func TestManySmallChecksArePacedTogether(t *testing.T) {
	schema := must.Get(userschema.Compile([]byte(alternatives(3))))
	var work pacer
	budget := userschema.Budget{Pacer: &work}
	for range 1000 {
		must.Do(schema.ValidateWithin(&budget, []byte(`["c1"]`)))
	}
	if work.paces == 0 {
		t.Error("they never let other work go ahead")
	}
}

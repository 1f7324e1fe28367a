package form

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/wophost/wophost/internal/fair"
	"github.com/wophost/wophost/internal/userschema"
)

// checker holds the answers of one form against their schemas.
type checker struct {
	budget userschema.Budget
	work   fair.Computation
}

func (c *checker) Pace() { _ = c.work.Pace(context.Background()) } // that context never ends

// ShareBudget gives fields whose schemas a tenant wrote one budget together, as the
// API gives one request, and has their checks take that tenant's turns.
func ShareBudget(tenant string, fields ...*Field) {
	(&checker{work: fair.Computation{Tenant: tenant}}).adopt(fields)
}

func (c *checker) adopt(fields []*Field) {
	for _, field := range fields {
		field.checker = c
		c.adopt(field.Fields)
	}
}

func (f *Field) check(value jsontext.Value) error {
	if f.schema == nil {
		return nil
	}
	c := cmp.Or(f.checker, new(checker))
	c.budget.Pacer = c
	// Compiling is not in the budget, and a form may have hundreds of schemas.
	c.Pace()
	defer c.work.Rest()
	// A part that refers to the rest of its schema does not compile alone. The service checks it.
	if compiled, err := userschema.Compile(f.schema); err == nil {
		return compiled.ValidateWithin(&c.budget, value)
	}
	return nil
}

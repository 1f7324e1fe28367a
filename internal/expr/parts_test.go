package expr_test

import "testing"

func TestAnExpressionSeesAllThatItReaches(t *testing.T) {
	for source, want := range map[string]string{
		`order.z + 1`:                                   `2`,
		`[order.z, size(order)]`:                        `[1,3]`,
		`[size(order), order.z]`:                        `[3,1]`,
		`[order.a.items[1].price, order["z"]]`:          `[4,1]`,
		`[order.a.items[0].price, order.a["it"+"ems"]]`: `[2.5,[{"price":2.5},{"price":4}]]`,
		`[has(order.a.items), has(order.a.x), order.z]`: `[true,false,1]`,
		`order.z == 1 && "note" in order`:               `true`,
		`order.?a.?x.orValue(order.z)`:                  `1`,
		`order.a.items.map(order, order.price)`:         `[2.5,4]`,
		`[order.z, (true ? order : {}).note]`:           `[1,null]`,
	} {
		if got, err := evaluate(source); err != nil || string(got.Real) != want {
			t.Errorf("%s = %s, %v; want %s", source, got.Real, err, want)
		}
	}
}

package audit

import "testing"

func TestTextThatLooksLikeAPlaceInTheChainStaysText(t *testing.T) {
	for _, text := range []string{``, `"prevHash":null,"seq":0`, `\","prevHash":null`, `prevHash`, `\`, "\xff\"seq\":0"} {
		for seq, prevHash := range map[int64]*string{1: nil, 10: new(hashOf("before"))} {
			entry := Chained{Actor: text, Detail: text, EditedTitle: text, Revision: new(0), Target: text, Title: text}
			got := placed(entry.canonical(), seq, hashOf("before"))
			if entry.Seq, entry.PrevHash = seq, prevHash; got != entry.canonical() {
				t.Errorf("got %s, want %s", got, entry.canonical())
			}
		}
	}
}

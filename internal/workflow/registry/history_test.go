package registry_test

import (
	"testing"
)

func TestARestartDoesNotChangeAFolderChildUnderAnApproval(t *testing.T) {
	o := options(t, nil)
	var begun []int64
	for restarts, version := range []string{"1", "2", "2", "3"} {
		o.Folders = []string{write(t, map[string]string{"refund.yaml": refund + "version: " + version})}
		r := open(t, o)
		if err := r.RecordFolders(t.Context()); err != nil {
			t.Fatal(err)
		}
		begun = append(begun, o.DB.Now().UnixMilli())
		for i, want := range []string{"1", "2", "2", "3"}[:restarts+1] {
			if wf, err := r.AsOf(t.Context(), "acme", "refund", begun[i]); err != nil || wf.Version != want {
				t.Errorf("after %d restarts, a run from start %d got %+v, %v", restarts, i, wf, err)
			}
		}
		for o.DB.Now().UnixMilli() == begun[restarts] {
			continue // Revisions are told apart by the millisecond.
		}
	}
}

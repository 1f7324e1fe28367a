package approvers

import "slices"

// Compare refuses a record that no directory would take, and names the members
// in which it differs from the one on record. A login that p leaves out is not compared,
// nor are the Slack account and the absence, since people set those themselves.
func (p *Person) Compare(recorded Profile) (differs []string, err error) {
	for name, same := range map[string]bool{
		"name": p.Name == recorded.Name, "email": p.Email == recorded.Email, "notificationUrl": p.NotificationURL == recorded.NotificationURL,
		"groups": slices.Equal(sortedSet(p.Groups), recorded.Groups), "roles": slices.Equal(sortedSet(p.Roles), recorded.Roles),
		"oidcSubject": p.OIDCSubject == "" || p.OIDCSubject == recorded.OIDCSubject,
	} {
		if !same {
			differs = append(differs, name)
		}
	}
	slices.Sort(differs)
	return differs, p.check()
}

package expr

// IsPath reports whether the expression only names a value, which is then its one reference.
func (p *Program) IsPath() bool { return p.compiled == nil }

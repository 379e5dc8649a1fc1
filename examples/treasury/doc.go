// Package treasury is an example release for the practice ERP and bank. See README.md. The two
// systems are the ones that "doorsill demo" uses, and the serve command here runs them alone.
package treasury

//! The kinds of personal value.

crate::spelled_enum! {
    /// A kind of personal value. Its spelling, in upper case, is the name of its placeholders.
    pub enum Kind {
        /// One word of a person's name.
        Name = "name",
        Email = "email",
        Phone = "phone",
        /// A person's taxpayer number in Brazil.
        Cpf = "cpf",
        /// A company's taxpayer number in Brazil.
        Cnpj = "cnpj",
        Card = "card",
        /// The number of any other document, such as a passport.
        Document = "document",
        /// The number of a bank account or of its branch.
        Account = "account",
        /// A key of PIX, Brazil's payment system.
        Pix = "pix",
        /// One part of an address, such as the street or the house number.
        Address = "address",
        Postcode = "postcode",
        BirthDate = "birthdate",
        /// A latitude or a longitude.
        Location = "location",
        /// A password or a token.
        Secret = "secret",
        /// A PIN, a card's security code or a one-time code.
        Code = "code",
        /// A user name.
        User = "user",
        /// Any other value that identifies someone.
        Id = "id",
    }
}

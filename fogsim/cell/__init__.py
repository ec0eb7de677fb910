"""The slotted NOMA cell of Yilmaz, Ortiz and Klein (IEEE Globecom, 2020), whose equations the modules cite."""

"""The engines that eliminate variables in an order, as schedules for the table interpreter."""

// Serves orders for MILLISECONDS of CPU time. find_duplicates builds its index anew for each request, and all
// of that time is in the standard library.
#include <ctime>
#include <map>
#include <string>
#include <vector>

namespace shop {

using Orders = std::vector<std::string>;

size_t find_duplicates(const Orders &orders)
{
	std::map<std::string, std::vector<std::string>> index;

	for (const std::string &order : orders)
		index[order].push_back(order);
	return orders.size() - index.size();
}

size_t render(const Orders &orders)
{
	std::string page;

	for (const std::string &order : orders)
		page += order;
	return page.size();
}

size_t handle(const Orders &orders)
{
	return find_duplicates(orders) + render(orders);
}

} // namespace shop

int main(int, char **argv)
{
	shop::Orders orders;
	std::clock_t end = std::clock() + std::stol(argv[1]) * CLOCKS_PER_SEC / 1000;
	size_t sum = 0;

	for (int number = 0; number < 2000; number++)
		orders.push_back("an order with the number " + std::to_string(number % 1800));
	while (std::clock() < end)
		sum += shop::handle(orders);
	return !sum;
}
